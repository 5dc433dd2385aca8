/* What each command does, and the watchdog that stops the head when they cease. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include <stdint.h>

void commands_take(uint8_t byte);
void commands_advance_1ms(void);

#endif

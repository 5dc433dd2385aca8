/* The serial port, 8N1 at BAUD, buffered both ways. Nothing here waits. */
#ifndef UART_H
#define UART_H

#include <stdbool.h>
#include <stdint.h>

void uart_start(void);
bool uart_read(uint8_t *byte);
uint8_t uart_room(void);
void uart_write(uint8_t byte); /* only if there is room */

#endif

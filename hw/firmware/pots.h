/* The potentiometers, sampled in turn without a pause. */
#ifndef POTS_H
#define POTS_H

#include <stdbool.h>
#include <stdint.h>

void pots_start(void);
bool pots_ready(void);            /* each has a first reading */
uint16_t pots_read(uint8_t axis); /* the mean of the last 16 samples, of 65536 */

#endif

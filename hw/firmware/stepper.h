/* Step pulses and the clock, both from one timer interrupt. */
#ifndef STEPPER_H
#define STEPPER_H

#include <stdint.h>

#define TICK_HZ 16000L
#define MAX_STEPS_S (TICK_HZ / 2)
#define RATE_UNITS_PER_STEP_S 256L

void stepper_start(void);
void stepper_set_rate(uint8_t axis, int32_t rate); /* in rate units, within MAX_STEPS_S */
int32_t stepper_position(uint8_t axis);

uint8_t clock_ms(void); /* wraps */
uint32_t clock_us(void);

#endif

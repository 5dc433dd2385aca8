#include "pots.h"

#include <avr/interrupt.h>
#include <util/atomic.h>

#include "board.h"

#define SAMPLES_PER_READING 16
#define SUM_TO_FULL_SCALE (65536L / 1024 / SAMPLES_PER_READING)

static volatile uint16_t readings[AXES];
static volatile bool ready;

static inline __attribute__((always_inline)) void convert(uint8_t axis)
{
    ADMUX = _BV(REFS0) | POT_CHANNEL(axis); /* against the supply, which also feeds the tracks */
    ADCSRA = _BV(ADEN) | _BV(ADSC) | _BV(ADIE) | _BV(ADPS2) | _BV(ADPS1) | _BV(ADPS0); /* 104 us */
}

void pots_start(void)
{
    DIDR0 = _BV(POT_CHANNEL(YAW)) | _BV(POT_CHANNEL(PITCH));
    convert(YAW);
}

bool pots_ready(void)
{
    return ready;
}

uint16_t pots_read(uint8_t axis)
{
    uint16_t sum;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { sum = readings[axis]; }
    return sum * SUM_TO_FULL_SCALE;
}

ISR(ADC_vect)
{
    static uint16_t sums[AXES];
    static uint8_t taken;
    sums[taken % AXES] += ADC;
    if (++taken == AXES * SAMPLES_PER_READING) {
        readings[YAW] = sums[YAW];
        readings[PITCH] = sums[PITCH];
        sums[YAW] = sums[PITCH] = taken = 0;
        ready = true;
    }
    convert(taken % AXES);
}

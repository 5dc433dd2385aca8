/* Each tick adds an axis's rate to its phase, and steps when that passes half a step. So the mean
 * rate is exact, and a pulse is never more than a tick from its ideal time, whatever the main loop
 * is doing. */
#include "stepper.h"

#include <avr/interrupt.h>
#include <util/atomic.h>

#include "board.h"

#define STEP_PHASE (TICK_HZ * RATE_UNITS_PER_STEP_S)
#define TICKS_PER_MS (TICK_HZ / 1000)

static volatile int32_t rates[AXES], positions[AXES];
static volatile uint32_t whole_ms;
static volatile uint8_t ticks;

void stepper_start(void)
{
    MOTOR_DDR |= STEP_PINS | DIRECTION_PINS;
    ENABLE_DDR |= ENABLE_PIN; /* low from now on: a slack motor would let the load slip */
    OCR1A = F_CPU / TICK_HZ - 1;
    TCCR1B = _BV(WGM12) | _BV(CS10);
    TIMSK1 = _BV(OCIE1A);
}

void stepper_set_rate(uint8_t axis, int32_t rate)
{
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { rates[axis] = rate; }
}

int32_t stepper_position(uint8_t axis)
{
    int32_t position;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { position = positions[axis]; }
    return position;
}

uint8_t clock_ms(void)
{
    return *(volatile uint8_t *)&whole_ms; /* the low byte alone, which no interrupt can tear */
}

uint32_t clock_us(void)
{
    uint32_t ms;
    uint8_t part;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE)
    {
        ms = whole_ms;
        part = ticks;
    }
    return ms * 1000 + part * 1000U / TICKS_PER_MS;
}

/* The step and direction pins that an axis needs on the next tick. */
static inline __attribute__((always_inline)) uint8_t advance(uint8_t axis)
{
    static int32_t phases[AXES];
    int32_t phase = phases[axis] + rates[axis];
    uint8_t pins = 0;
    if (phase > STEP_PHASE / 2) {
        phase -= STEP_PHASE;
        positions[axis]++;
        pins = STEP_PIN(axis) | DIRECTION_PIN(axis);
    } else if (phase < -STEP_PHASE / 2) {
        phase += STEP_PHASE;
        positions[axis]--;
        pins = STEP_PIN(axis);
    }
    phases[axis] = phase;
    return pins;
}

/* Pulses decided on the tick before go out first, so the arithmetic adds no jitter. It also holds
 * them high for the 2 us that a DRV8825 needs. Directions then have a whole tick to settle. */
ISR(TIMER1_COMPA_vect)
{
    static uint8_t due;
    MOTOR_PORT |= due;
    uint8_t pins = advance(YAW) | advance(PITCH);
    MOTOR_PORT &= (uint8_t)~STEP_PINS;
    due = pins & STEP_PINS;
    if (due)
        MOTOR_PORT = (MOTOR_PORT & (uint8_t)~DIRECTION_PINS) | (pins & DIRECTION_PINS);
    if (++ticks == TICKS_PER_MS) {
        ticks = 0;
        whole_ms++;
    }
}

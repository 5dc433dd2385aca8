#include "commands.h"

#include "feedback.h"
#include "frames.h"
#include "pots.h"
#include "ramp.h"
#include "stepper.h"

#define BOTH_AXES(flag) ((flag) | (flag) << 1)
#define FAULTS (BOTH_AXES(SLIPPED) | BOTH_AXES(POT_OPEN))

static uint16_t standing = NO_LIMITS; /* flags that last until the next SET_LIMITS */
static uint16_t events;               /* flags that last until they have been reported */
static uint16_t watchdog_ms, left_ms;
static uint8_t last_sequence;
static bool in_sequence;

static void turn(int32_t yaw_rate, int32_t pitch_rate)
{
    ramp_want(YAW, yaw_rate);
    ramp_want(PITCH, pitch_rate);
}

static void accept(const struct message *command)
{
    last_sequence = command->sequence;
    in_sequence = true;
}

static void set_limits(const struct set_limits *asked)
{
    standing = 0;
    watchdog_ms = asked->watchdog_ms ? asked->watchdog_ms : 1;
    for (uint8_t axis = 0; axis < AXES; axis++) {
        if (!ramp_set_limits(axis, &asked->limits[axis]))
            standing |= RATE_CAPPED;
        feedback_begin(axis, &asked->feedback[axis]);
    }
}

static void set_rate(const struct message *command)
{
    if (in_sequence && (int8_t)(command->sequence - last_sequence) <= 0) {
        events |= STALE_SEQUENCE;
    } else if (!(standing & NO_LIMITS)) {
        accept(command);
        left_ms = watchdog_ms;
        turn(command->rates[YAW], command->rates[PITCH]);
    }
}

/* Takes a reading, stops for any fault, and reports. */
static void answer(uint8_t sequence)
{
    struct message reply;
    struct status *status = &reply.status;
    reply.type = STATUS;
    reply.sequence = sequence;
    status->time_us = clock_us();
    for (uint8_t axis = 0; axis < AXES; axis++) {
        status->steps[axis] = stepper_position(axis);
        status->pots[axis] = pots_read(axis);
    }
    uint16_t seen = 0;
    for (uint8_t axis = 0; axis < AXES; axis++) {
        seen |= feedback_check(axis, status->steps[axis], status->pots[axis]) << axis;
        if (!(standing & NO_LIMITS) && ramp_at_limit(axis, status->steps[axis]))
            seen |= AT_LIMIT << axis;
    }
    standing |= seen & FAULTS;
    if (standing & FAULTS)
        turn(0, 0);
    status->flags = standing | events | seen;
    if (frames_send(&reply))
        events = 0;
}

static void obey(const struct message *command)
{
    if (command->type == STATUS) /* an echo of our own */
        return;
    if (command->type == SET_RATE) {
        set_rate(command);
    } else {
        if (command->type == SET_LIMITS)
            set_limits(&command->set_limits);
        accept(command);
        turn(0, 0);
    }
    answer(command->sequence);
}

void commands_take(uint8_t byte)
{
    const struct message *command;
    enum frame frame = frames_take(byte, &command);
    if (frame == SOUND)
        obey(command);
    else if (frame == DAMAGED)
        events |= BAD_FRAME;
}

void commands_advance_1ms(void)
{
    if (left_ms && !--left_ms) {
        turn(0, 0);
        events |= WATCHDOG;
        in_sequence = false;
    }
}

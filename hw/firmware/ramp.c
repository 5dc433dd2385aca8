#include "ramp.h"

#include <math.h>

#include "board.h"
#include "stepper.h"

#define PERIOD_S 0.001f
#define FARTHEST_STEPS ((1L << 30) - 1) /* so that the distance to a limit cannot overflow */
/* A position is rounded to a whole step, and a new rate takes up to two periods to act. */
#define SPARE_STEPS 0.75f
#define LAG_S (2 * PERIOD_S)

static struct ramp {
    int32_t low, high;
    int32_t braking_steps; /* further than this from a limit, no speed is too fast */
    float max_steps_s, accel_steps_s2;
    float wanted_steps_s, steps_s;
} ramps[AXES];

static float within(float value, float bound)
{
    return value > bound ? bound : value < -bound ? -bound : value;
}

static int32_t reachable(int32_t steps)
{
    if (steps > FARTHEST_STEPS)
        return FARTHEST_STEPS;
    return steps < -FARTHEST_STEPS ? -FARTHEST_STEPS : steps;
}

bool ramp_set_limits(uint8_t axis, const struct axis_limits *limits)
{
    struct ramp *ramp = &ramps[axis];
    float top = within(limits->max_steps_s, MAX_STEPS_S);
    ramp->low = reachable(limits->low_steps);
    ramp->high = reachable(limits->high_steps);
    ramp->max_steps_s = top;
    ramp->accel_steps_s2 = limits->accel_steps_s2 ? limits->accel_steps_s2 : 1;
    ramp->braking_steps = top * (top / (2 * ramp->accel_steps_s2) + LAG_S) + 2;
    return limits->max_steps_s <= MAX_STEPS_S;
}

void ramp_want(uint8_t axis, int32_t rate)
{
    struct ramp *ramp = &ramps[axis];
    ramp->wanted_steps_s = within((float)rate / RATE_UNITS_PER_STEP_S, ramp->max_steps_s);
}

void ramp_advance_1ms(uint8_t axis)
{
    struct ramp *ramp = &ramps[axis];
    float goal = ramp->wanted_steps_s;
    int32_t position = stepper_position(axis);
    int32_t room = signbit(goal) ? position - ramp->low : ramp->high - position;
    if (room < ramp->braking_steps) {
        float usable = room - SPARE_STEPS - LAG_S * fabsf(ramp->steps_s);
        goal = usable > 0 ? within(goal, sqrtf(2 * ramp->accel_steps_s2 * usable)) : 0;
    }
    if (goal == ramp->steps_s)
        return;
    float gap = goal - ramp->steps_s, most = ramp->accel_steps_s2 * PERIOD_S;
    ramp->steps_s = fabsf(gap) <= most ? goal : ramp->steps_s + copysignf(most, gap);
    stepper_set_rate(axis, ramp->steps_s * RATE_UNITS_PER_STEP_S);
}

bool ramp_at_limit(uint8_t axis, int32_t position)
{
    return position <= ramps[axis].low || position >= ramps[axis].high;
}

#include "feedback.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "board.h"

#define RAIL 256
#define READINGS_TO_FAULT 12

static struct check {
    float pot_per_step, allowed, forgiven_share;
    float expected;
    int32_t position;
    bool settled; /* two readings running have agreed, so neither was a spike */
    uint8_t at_rail;
    int8_t astray; /* readings running that were too high or, if negative, too low */
} checks[AXES];

void feedback_begin(uint8_t axis, const struct axis_feedback *settings)
{
    checks[axis] = (struct check){
        .pot_per_step = settings->pot_per_step / 65536.0f,
        .allowed = settings->slip_allowed,
        .forgiven_share = settings->slip_forgiven / 256.0f,
        .expected = INFINITY,
    };
}

static bool has_slipped(struct check *check, int32_t position, uint16_t pot)
{
    float moved = (position - check->position) * check->pot_per_step;
    float error = pot - (check->expected + moved);
    check->position = position;
    if (!check->settled) {
        check->settled = fabsf(error) <= check->allowed / 4;
        check->expected = pot;
        return false;
    }
    float forgiven = fminf(fabsf(error), check->forgiven_share * fabsf(moved));
    check->expected += moved + copysignf(forgiven, error);
    int8_t side = (error > check->allowed) - (error < -check->allowed);
    if (side * check->astray <= 0)
        check->astray = side;
    else if (abs(check->astray) < READINGS_TO_FAULT)
        check->astray += side;
    return abs(check->astray) == READINGS_TO_FAULT;
}

uint16_t feedback_check(uint8_t axis, int32_t position, uint16_t pot)
{
    struct check *check = &checks[axis];
    bool at_rail = pot <= RAIL || pot >= 65536 - RAIL;
    if (!check->pot_per_step)
        return at_rail ? POT_AT_RAIL : 0;
    if (!at_rail) {
        check->at_rail = 0;
        return has_slipped(check, position, pot) ? SLIPPED : 0;
    }
    if (check->at_rail < READINGS_TO_FAULT)
        check->at_rail++;
    return check->at_rail == READINGS_TO_FAULT ? POT_AT_RAIL | POT_OPEN : POT_AT_RAIL;
}

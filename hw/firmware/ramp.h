/* Each axis's rate: ramped to the one wanted, and braked in time to stop at a limit. */
#ifndef RAMP_H
#define RAMP_H

#include <stdbool.h>
#include <stdint.h>

#include "messages.h"

bool ramp_set_limits(uint8_t axis, const struct axis_limits *limits); /* false: rate capped */
void ramp_want(uint8_t axis, int32_t rate);                           /* in rate units */
void ramp_advance_1ms(uint8_t axis);
bool ramp_at_limit(uint8_t axis, int32_t position);

#endif

/* Whether each potentiometer follows its motor's steps. docs/reference/native-protocol.md gives the rule. */
#ifndef FEEDBACK_H
#define FEEDBACK_H

#include <stdint.h>

#include "messages.h"

void feedback_begin(uint8_t axis, const struct axis_feedback *settings);
/* Returns yaw's flags for this reading: POT_AT_RAIL, and perhaps SLIPPED or POT_OPEN. */
uint16_t feedback_check(uint8_t axis, int32_t position, uint16_t pot);

#endif

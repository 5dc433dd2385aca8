/* The messages of docs/reference/native-protocol.md. An AVR is little-endian and pads nothing, as on the wire. */
#ifndef MESSAGES_H
#define MESSAGES_H

#include <stdint.h>

#include "board.h"

enum { STOP = 0x01, SET_RATE = 0x02, SET_LIMITS = 0x03, STATUS = 0x81 };

enum {
    NO_LIMITS = 0x0001,
    WATCHDOG = 0x0002,
    BAD_FRAME = 0x0004,
    STALE_SEQUENCE = 0x0008,
    /* These four are yaw's. Pitch's is the next bit up. */
    AT_LIMIT = 0x0010,
    POT_AT_RAIL = 0x0040,
    SLIPPED = 0x0100,
    POT_OPEN = 0x0400,
    RATE_CAPPED = 0x1000,
};

struct axis_limits {
    int32_t low_steps, high_steps;
    uint32_t max_steps_s, accel_steps_s2;
};

struct axis_feedback {
    int32_t pot_per_step;
    uint16_t slip_allowed, slip_forgiven;
};

struct set_limits {
    uint16_t watchdog_ms;
    struct axis_limits limits[AXES];
    struct axis_feedback feedback[AXES];
};

struct status {
    uint32_t time_us;
    int32_t steps[AXES];
    uint16_t pots[AXES];
    uint16_t flags;
};

struct message {
    uint8_t type, sequence;
    union {
        int32_t rates[AXES];
        struct set_limits set_limits;
        struct status status;
    };
};

#endif

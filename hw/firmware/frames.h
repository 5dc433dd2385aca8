/* Messages to and from bytes: a CRC-32, wrapped in SLIP. */
#ifndef FRAMES_H
#define FRAMES_H

#include <stdbool.h>

#include "messages.h"

enum frame { UNFINISHED, SOUND, DAMAGED };

/* After SOUND, `*message` is good until the next call. */
enum frame frames_take(uint8_t byte, const struct message **message);
/* False if the line is too far behind to take it. It never waits. */
bool frames_send(const struct message *message);

#endif

#include "frames.h"

#include <stddef.h>
#include <string.h>

#include "uart.h"

enum { END = 0xC0, ESC = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESC = 0xDD };

#define CRC_POLYNOMIAL 0xEDB88320UL
#define CRC_BYTES sizeof(uint32_t)
#define SIZE_WITH(member) (offsetof(struct message, member) + sizeof((struct message *)0)->member)

/* Without the CRC. Zero for an unknown type. */
static uint8_t size_of(uint8_t type)
{
    switch (type) {
    case STOP: return SIZE_WITH(sequence);
    case SET_RATE: return SIZE_WITH(rates);
    case SET_LIMITS: return SIZE_WITH(set_limits);
    case STATUS: return SIZE_WITH(status);
    default: return 0;
    }
}

static uint32_t crc32(const uint8_t *bytes, uint8_t size)
{
    uint32_t crc = UINT32_MAX;
    while (size--) {
        crc ^= *bytes++;
        for (uint8_t bit = 0; bit < 8; bit++)
            crc = crc & 1 ? crc >> 1 ^ CRC_POLYNOMIAL : crc >> 1;
    }
    return ~crc;
}

static bool is_sound(const uint8_t *bytes, uint8_t length)
{
    uint8_t size = size_of(bytes[0]);
    if (!size || length != size + CRC_BYTES)
        return false;
    uint32_t crc = crc32(bytes, size);
    return !memcmp(&crc, bytes + size, CRC_BYTES);
}

enum frame frames_take(uint8_t byte, const struct message **message)
{
    static union {
        struct message message;
        uint8_t bytes[sizeof(struct message) + CRC_BYTES];
    } frame;
    static uint8_t length;
    static bool escaped, spoilt;

    if (byte == END) {
        enum frame result = DAMAGED;
        if (!spoilt && !escaped)
            result = !length ? UNFINISHED : is_sound(frame.bytes, length) ? SOUND : DAMAGED;
        length = escaped = spoilt = 0;
        *message = &frame.message;
        return result;
    }
    if (escaped) {
        spoilt |= byte != ESCAPED_END && byte != ESCAPED_ESC;
        byte = byte == ESCAPED_END ? END : ESC;
        escaped = false;
    } else if (byte == ESC) {
        escaped = true;
        return UNFINISHED;
    }
    if (length < sizeof frame.bytes)
        frame.bytes[length++] = byte;
    else
        spoilt = true;
    return UNFINISHED;
}

static void send_escaped(const uint8_t *bytes, uint8_t size)
{
    for (; size--; bytes++) {
        if (*bytes == END || *bytes == ESC)
            uart_write(ESC);
        uart_write(*bytes == END ? ESCAPED_END : *bytes == ESC ? ESCAPED_ESC : *bytes);
    }
}

bool frames_send(const struct message *message)
{
    uint8_t size = size_of(message->type);
    if (uart_room() < 2 * (size + CRC_BYTES + 1))
        return false;
    uart_write(END);
    send_escaped((const uint8_t *)message, size);
    uint32_t crc = crc32((const uint8_t *)message, size); /* while those bytes go out */
    send_escaped((const uint8_t *)&crc, CRC_BYTES);
    uart_write(END);
    return true;
}

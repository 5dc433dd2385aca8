/* An Arduino Uno or Nano, with the pins of the common CNC shield: yaw on X, pitch on Y. */
#ifndef BOARD_H
#define BOARD_H

#include <avr/io.h>

enum { YAW, PITCH, AXES };

#define MOTOR_DDR DDRD
#define MOTOR_PORT PORTD
#define STEP_PIN(axis) _BV(PD2 + (axis))      /* D2, D3: a step on each rising edge */
#define DIRECTION_PIN(axis) _BV(PD5 + (axis)) /* D5, D6: high for positive steps */
#define STEP_PINS (STEP_PIN(YAW) | STEP_PIN(PITCH))
#define DIRECTION_PINS (DIRECTION_PIN(YAW) | DIRECTION_PIN(PITCH))

#define ENABLE_DDR DDRB
#define ENABLE_PIN _BV(PB0) /* D8: low powers both motors */

#define POT_CHANNEL(axis) (axis) /* A0, A1 */

#endif

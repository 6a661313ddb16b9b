"""Drives a two-wheeled car with three HC-SR04s in MicroPython. The pins suit a Raspberry Pi Pico.

Run `evobot export sonar-car controller.py`, and copy that file to the board beside this one, as main.py.
It has been run in MicroPython with mock pins only. An HC-SR04's echo is 5 V, so it needs a divider.
"""

import time

from controller import DRIVE, STEP_SECONDS, Controller, wheels
from machine import PWM, Pin, time_pulse_us

SONARS = [(Pin(trigger, Pin.OUT), Pin(echo, Pin.IN)) for trigger, echo in ((2, 3), (4, 5), (6, 7))]  # right to left
MOTORS = [[PWM(Pin(pin), freq=1000) for pin in pins] for pins in ((10, 11), (12, 13))]  # left, right; forwards, back
ECHO_TIMEOUT_US = 12_000  # a range of about 2 m
# The sonars fire sequentially, 33 ms apart, so that the echoes of one decay before the next fires.
PING_INTERVAL_US = round(1_000_000 * STEP_SECONDS / len(SONARS))
next_ping_us = time.ticks_us()


def read_sonar(trigger, echo):
    """Wait until PING_INTERVAL_US after the previous ping. Return centimetres, or less than 0 if there is no echo."""
    global next_ping_us
    time.sleep_us(max(time.ticks_diff(next_ping_us, time.ticks_us()), 0))
    next_ping_us = time.ticks_add(time.ticks_us(), PING_INTERVAL_US)
    trigger.on()
    time.sleep_us(10)
    trigger.off()
    return time_pulse_us(echo, 1, ECHO_TIMEOUT_US) / 58


def set_wheel_speeds(wheel_speeds):
    for wheel_index, (forwards, backwards) in enumerate(MOTORS):
        duty = int(65535 * max(-1, min(wheel_speeds[wheel_index] / DRIVE["max_speed"], 1)))
        forwards.duty_u16(max(duty, 0))
        backwards.duty_u16(max(-duty, 0))


controller = Controller()
try:
    while True:
        set_wheel_speeds(wheels(controller.step_cm([read_sonar(*sonar) for sonar in SONARS])))
finally:
    set_wheel_speeds([0, 0])

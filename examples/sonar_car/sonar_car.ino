// Drives a two-wheeled car with three HC-SR04s on an Arduino Uno. First, in this directory:
//     evobot export sonar-car controller.h
// It has been run in a simulated Uno only. Try it first with the wheels off the ground.
#include "controller.h"

const int TRIGGERS[] = {A0, A2, A4}, ECHOES[] = {A1, A3, A5};  // right, ahead, left: the order of the inputs
const int FORWARDS[] = {5, 9}, BACKWARDS[] = {6, 10};          // left, right: the PWM inputs of an H-bridge
const unsigned long ECHO_TIMEOUT_US = 12000;                   // a range of about 2 m
// The sonars fire sequentially, 33 ms apart, so that the echoes of one decay before the next fires.
const unsigned long PING_INTERVAL_US = 1e6f * EVOBOT_SONAR_CAR_STEP_SECONDS / 3;

float state[EVOBOT_SONAR_CAR_STATE];
unsigned long last_ping_us;

// Waits until PING_INTERVAL_US after the previous ping. Returns centimetres, or 0 if there is no echo.
float read_sonar(int sonar) {
  while (micros() - last_ping_us < PING_INTERVAL_US) {}
  last_ping_us = micros();
  digitalWrite(TRIGGERS[sonar], HIGH);
  delayMicroseconds(10);
  digitalWrite(TRIGGERS[sonar], LOW);
  return pulseIn(ECHOES[sonar], HIGH, ECHO_TIMEOUT_US) / 58.0f;
}

void set_wheel_speed(int wheel, float speed) {
  float command = constrain(speed / EVOBOT_SONAR_CAR_MAX_SPEED, -1.0f, 1.0f);
  analogWrite(FORWARDS[wheel], command > 0 ? int(255 * command) : 0);
  analogWrite(BACKWARDS[wheel], command < 0 ? int(-255 * command) : 0);
}

void setup() {
  for (int pin : TRIGGERS) pinMode(pin, OUTPUT);
  Serial.begin(115200);
}

void loop() {
  float centimetres[EVOBOT_SONAR_CAR_INPUTS], readings[EVOBOT_SONAR_CAR_INPUTS], commands[EVOBOT_SONAR_CAR_OUTPUTS];
  for (int sonar = 0; sonar < 3; sonar++) centimetres[sonar] = read_sonar(sonar);
  evobot_sonar_car_scale(centimetres, readings);
  evobot_sonar_car_step(readings, commands, state);
  float left, right;
  evobot_sonar_car_wheels(commands, &left, &right);
  set_wheel_speed(0, left);
  set_wheel_speed(1, right);

  const float logged_values[] = {centimetres[0], centimetres[1], centimetres[2], commands[0], commands[1]};
  for (float value : logged_values) {
    Serial.print(value, 5);
    Serial.print(' ');
  }
  Serial.println();
}

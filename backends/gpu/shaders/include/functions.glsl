/* Functions that GLSL lacks, or whose built-in form overflows or is too coarse. */

/* A NaN passes through. Drivers turn the comparisons into a minimum and a maximum, which drop it. */
float clip(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return is_nan(x) ? x : raised > high ? high : raised;
}

float sigmoid(float x) { return x < -87.0 ? 0.0 : 1.0 / (1.0 + exp(-x)); }

float exp_minus_one(float x) {
  const float series = x + x * x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0))));
  return fabs(x) < 0.125 ? series : exp(x) - 1.0;
}

float log_one_plus(float x) {
  const float s = x / (2.0 + x);
  const float series = 2.0 * s * (1.0 + s * s * (1.0 / 3.0 + s * s * (0.2 + s * s * (1.0 / 7.0))));
  return fabs(x) < 0.4 ? series : log(1.0 + x);
}

float hyperbolic_tangent(float x) {
  const float e = exp_minus_one(2.0 * clip(x, -10.0, 10.0));
  return e / (e + 2.0);
}

float softplus(float x) { return (x < 0.0 ? 0.0 : x) + log_one_plus(exp(-fabs(x))); }

/* 1 - erf(|x|), to 1.5e-7: Abramowitz and Stegun, 7.1.26. */
float error_tail(float x) {
  const float t = 1.0 / (1.0 + 0.3275911 * fabs(x));
  const float high = 1.421413741 + t * (-1.453152027 + t * 1.061405429);
  return t * (0.254829592 + t * (-0.284496736 + t * high)) * exp(-x * x);
}

float error_function(float x) {
  const float s = x * x;
  const float series = 1.1283791671 * x * (1.0 - s * (1.0 / 3.0 - s * (0.1 - s * (1.0 / 42.0))));
  const float tail = error_tail(x);
  return s < 0.0625 ? series : x < 0.0 ? tail - 1.0 : 1.0 - tail;
}

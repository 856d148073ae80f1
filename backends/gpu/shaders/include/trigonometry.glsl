/* Vulkan promises only about three digits of these, and nothing for angles beyond pi. */

#define HALF_PI 1.57079632679

#ifdef OPENCL

float sine(float x) { return sin(x); }
float cosine(float x) { return cos(x); }
float arc_tangent(float x) { return atan(x); }

#else

/* sin(x + quarters * pi / 2). The error grows with |x|, to 1e-6 at 1e5. */
float shifted_sine(float x, int quarters) {
  const float turns = roundEven(x * (1.0 / HALF_PI));
  /* Pi / 2 is taken in parts so short that their products are exact. */
  precise float r = x - turns * 1.5703125;
  r = r - turns * 4.837512969970703125e-4;
  r = clamp(r - turns * 7.54978995489188216e-8, -1.0, 1.0);
  const float s = r * r;
  const float odd = r * (1.0 - s * (1.0 / 6.0 - s * (1.0 / 120.0 - s * (1.0 / 5040.0 - s / 362880.0))));
  const float even = 1.0 - s * (0.5 - s * (1.0 / 24.0 - s * (1.0 / 720.0 - s / 40320.0)));
  const int quadrant = int(turns - 4.0 * floor(turns * 0.25)) + quarters;
  const float magnitude = (quadrant & 1) != 0 ? even : odd;
  return is_nan(x) || is_infinite(x) ? NOT_A_NUMBER : (quadrant & 2) != 0 ? -magnitude : magnitude;
}

float sine(float x) { return shifted_sine(x, 0); }
float cosine(float x) { return shifted_sine(x, 1); }

/* Halving the angle twice makes the series short. */
float arc_tangent(float x) {
  const bool is_steep = fabs(x) > 1.0;
  float t = is_steep ? 1.0 / fabs(x) : fabs(x);
  t /= 1.0 + sqrt(1.0 + t * t);
  t /= 1.0 + sqrt(1.0 + t * t);
  const float s = t * t;
  const float angle = 4.0 * t * (1.0 - s * (1.0 / 3.0 - s * (0.2 - s * (1.0 / 7.0 - s / 9.0))));
  const float magnitude = is_steep ? HALF_PI - angle : angle;
  return x < 0.0 ? -magnitude : magnitude;
}

#endif

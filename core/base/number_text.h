/* Numbers as decimal text, alike in every locale. */
#ifndef FERRULE_CORE_BASE_NUMBER_TEXT_H_
#define FERRULE_CORE_BASE_NUMBER_TEXT_H_

#include "core/base/text.h"

/* Each takes the whole of `text`, but for spaces around it, and returns false if it is no number.
 */

/* Plain or scientific notation, or "inf", "infinity" or "nan" in either case. */
bool fer_parse_real(fer_string text, double* out_value);

/* An integer in [-2^63, 2^64), as its low 64 bits. */
bool fer_parse_whole(fer_string text, int64_t* out_value);

/* Just enough digits to give `value` back, as a float if `single`. Or "NaN", "INF" or "-INF". */
fer_text fer_real_text(double value, bool single);

#endif

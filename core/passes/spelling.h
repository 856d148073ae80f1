/* Guessing which operator a misspelt or misplaced one was meant to be. */
#ifndef FERRULE_CORE_PASSES_SPELLING_H_
#define FERRULE_CORE_PASSES_SPELLING_H_

/* The type of the built-in operator whose name, in any domain, is nearest to `name`; "" if none is
 * near. A tie goes to the default domain. ncnn's layers are offered for its domain, and only they.
 */
const char* fer_nearest_op_type(const char* name, const char* domain);

#endif

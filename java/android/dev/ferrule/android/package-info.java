/** Ferrule on Android: models from assets, tensors from bitmaps, and memory pressure. */
@NullMarked
package dev.ferrule.android;

import org.jspecify.annotations.NullMarked;

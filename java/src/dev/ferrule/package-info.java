/**
 * Runs ONNX models, and leaves the application in charge of where, and with how much memory. Start
 * at {@link dev.ferrule.Session}.
 *
 * <p>Whatever holds native memory is {@link java.lang.AutoCloseable}. Such objects can be closed in
 * any order, from any thread, and more than once; a later use throws {@link
 * dev.ferrule.ArgumentException}. One that is never closed is freed after garbage collection.
 */
@NullMarked
package dev.ferrule;

import org.jspecify.annotations.NullMarked;

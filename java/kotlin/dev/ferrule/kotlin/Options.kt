package dev.ferrule.kotlin

import dev.ferrule.Allocator
import dev.ferrule.CpuKernels
import dev.ferrule.OpRegistry
import dev.ferrule.Precision
import dev.ferrule.SessionOptions
import dev.ferrule.Shapes
import java.nio.file.Path

/** Makes [SessionOptions] from named arguments. Its methods tell what each means. */
public fun sessionOptions(
    device: String = "cpu",
    deviceMap: Map<String, String> = emptyMap(),
    fallback: Boolean = true,
    precision: Precision = Precision.FP32,
    precisionMap: Map<String, Precision> = emptyMap(),
    cpuKernels: CpuKernels = CpuKernels.AUTO,
    threads: Int = 0,
    memoryLimit: Long? = null,
    allocators: List<Allocator> = emptyList(),
    bounds: Shapes? = null,
    state: Map<String, String> = emptyMap(),
    ops: OpRegistry? = null,
    cacheDir: Path? = null,
    tune: Boolean = false,
    optimize: Boolean = true,
): SessionOptions {
  val options =
      SessionOptions()
          .device(device)
          .deviceMap(deviceMap)
          .fallback(fallback)
          .precision(precision)
          .cpuKernels(cpuKernels)
          .threads(threads)
          .tune(tune)
          .optimize(optimize)
  precisionMap.forEach { (pattern, mode) -> options.precision(pattern, mode) }
  state.forEach { (output, input) -> options.state(output, input) }
  allocators.forEach(options::allocator)
  memoryLimit?.let(options::memoryLimit)
  bounds?.let(options::bounds)
  ops?.let(options::ops)
  cacheDir?.let(options::cacheDir)
  return options
}

/** This many mebibytes, in bytes. */
public val Int.mebibytes: Long
  get() = toLong() shl 20

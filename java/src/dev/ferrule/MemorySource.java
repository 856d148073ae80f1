package dev.ferrule;

/** The application's own native memory. It is called from any thread, and must not use Ferrule. */
public interface MemorySource {
  /** Returns the address of {@code size} bytes at a multiple of {@code alignment}; 0 refuses. */
  long allocate(long size, long alignment);

  /** Takes back a block, with the size that it was allocated with. */
  void free(long address, long size);
}

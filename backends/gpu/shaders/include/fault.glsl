/* Reports an index that is out of range, as a fer_gpu_fault. The first report of a run is kept. */

OUTPUT fault;
PARAMETER uint reporter;

void report_index(uvec2 index, uint size) {
  if (TYPE(fault) != 0u && swap_word(fault, 0u, 0u, p.reporter) == 0u) {
    store_word(fault, 1u, size);
    store_word(fault, 2u, index.x);
    store_word(fault, 3u, index.y);
  }
}

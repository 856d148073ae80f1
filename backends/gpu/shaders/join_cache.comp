/* Keys or values after those of the past, as [batch, heads, length, width]. */
INPUT past;
INPUT fresh;
OUTPUT y;
PARAMETER uint count;
PARAMETER uint heads;
PARAMETER uint past_rows;
PARAMETER uint rows;
PARAMETER uint width;
PARAMETER uint strides[3]; /* of `fresh`, for batch, head and row */

void main() {
  const uint index = item_index();
  if (index >= p.count) {
    return;
  }
  const uint column = index % p.width;
  const uint row = index / p.width % p.rows;
  const uint layer = index / p.width / p.rows;
  if (row < p.past_rows) {
    store(y, index, load(past, (layer * p.past_rows + row) * p.width + column));
  } else {
    const uint start = layer / p.heads * p.strides[0] + layer % p.heads * p.strides[1];
    store(y, index, load(fresh, start + (row - p.past_rows) * p.strides[2] + column));
  }
}

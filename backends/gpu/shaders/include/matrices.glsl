/* Cooperative matrices of the device's size. A chunk is eight halves. */
VULKAN_ONLY;
VARIANT NARROW_STORAGE HALF_ARITHMETIC SUBGROUPS MATRICES;
CONSTANT MATRIX_ROWS;
CONSTANT MATRIX_COLUMNS;
CONSTANT MATRIX_DEPTH;

#define MATRIX_CHUNKS (MATRIX_DEPTH / 8u)
#define LEFT_MATRIX coopmat<float16_t, gl_ScopeSubgroup, MATRIX_ROWS, MATRIX_DEPTH, gl_MatrixUseA>
#define RIGHT_MATRIX \
  coopmat<float16_t, gl_ScopeSubgroup, MATRIX_DEPTH, MATRIX_COLUMNS, gl_MatrixUseB>
#define SUM_MATRIX \
  coopmat<float, gl_ScopeSubgroup, MATRIX_ROWS, MATRIX_COLUMNS, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

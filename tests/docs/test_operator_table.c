/* docs/operators.md is the registry, written out. Run with --write, this program rewrites it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/backend.h"
#include "core/ops/op.h"
#include "tests/support/check.h"
#if FER_WITH_GPU
#include "backends/gpu/families.h"
#endif

static const char page_path[] = FER_SOURCE_DIR "/docs/operators.md";

static const char introduction[] =
    "# Operators\n\n"
    "`make operator-table` writes this page from the registry. Each operator runs at every\n"
    "opset that has it, up to 29 in the default domain, which lacks only ImageDecoder.\n"
    "[Conformance](conformance.md) has the results of the ONNX suite.\n\n"
    "- **Inputs** and **Outputs** give the signature. A letter is a tensor whose element type\n"
    "  is the same at each use, `index` is int32 or int64, and `value` may also be a sequence,\n"
    "  a map or an optional. `?` marks an optional one, and `...` any number.\n"
    "- **T** lists the element types that `T` may have. `floats` are float64, float32, float16\n"
    "  and bfloat16; `integers` have 8 to 64 bits; `tiny floats` have 8 bits or fewer, and\n"
    "  `tiny integers` 4 or 2.\n"
    "- **CPU** is a kernel, or an expansion into other operators. For a narrow type\n"
    "  that a kernel lacks, the operands are widened and the results narrowed again.\n"
    "- **GPU** holds for both Vulkan and OpenCL. The parts of an expansion are placed one by one.\n"
    "  `host` marks shape arithmetic and control flow, which are no fallback, and `CPU` an "
    "operator\n"
    "  that falls back. **GPU types** are those that the kernel takes as its first input.\n"
    "  [Devices](devices.md#what-runs-on-a-gpu) has the other conditions.\n";

static void write_dtypes(FILE* page, fer_dtype_set dtypes) {
  static const struct {
    const char* name;
    fer_dtype_set members;
  } groups[] = {
      {"any", FER_ALL_DTYPES},
      {"any of 8 bits or more", FER_UNPACKED_DTYPES},
      {"any of 8 to 64 bits",
       FER_UNPACKED_DTYPES & ~FER_ONLY(FER_STRING) & ~FER_ONLY(FER_COMPLEX128)},
      {"floats", FER_FLOATS},
      {"integers", FER_INTEGERS},
      {"signed integers", FER_SIGNED_INTEGERS},
      {"tiny floats", FER_TINY_FLOATS},
      {"tiny integers", FER_TINY_INTEGERS},
  };
  const char* separator = "";
  for (size_t index = 0; index < FER_COUNT_OF(groups); index++) {
    if ((dtypes & groups[index].members) == groups[index].members) {
      fprintf(page, "%s%s", separator, groups[index].name);
      dtypes &= ~groups[index].members;
      separator = ", ";
    }
  }
  for (fer_dtype dtype = FER_FLOAT32; dtype < FER_DTYPE_END; dtype++) {
    if (fer_dtype_in(dtype, dtypes)) {
      fprintf(page, "%s%s", separator, fer_dtype_name(dtype));
      separator = ", ";
    }
  }
}

static const char* way_to_run(const fer_op* op) {
  fer_dtype_set dtypes = 0;
  if (fer_cpu_kernel_dtypes(op->type, &dtypes)) {
    return op->expand != NULL ? "kernel, else expansion" : "kernel";
  }
  return op->expand != NULL ? "expansion" : "read as a constant";
}

static fer_dtype_set gpu_dtypes(const fer_op* op) {
  fer_dtype_set dtypes = 0;
#if FER_WITH_GPU
  fer_gpu_kernel_dtypes(op->type, &dtypes);
#endif
  const bool takes_t = op->inputs != NULL && op->inputs[0] == 'T' && op->dtypes != 0;
  return takes_t ? dtypes & op->dtypes : dtypes;
}

static void write_gpu_columns(FILE* page, const fer_op* op) {
  const fer_dtype_set dtypes = gpu_dtypes(op);
  const bool has_subgraph = op->attributes != NULL && strstr(op->attributes, ":graph") != NULL;
  if (dtypes != 0) {
    fputs(" kernel |", page);
    if (dtypes != FER_ALL_DTYPES) {
      fputs(" ", page);
      write_dtypes(page, dtypes);
    }
  } else if (has_subgraph || (op->flags & FER_OP_SHAPE_ONLY) != 0) {
    fputs(" host |", page);
  } else if (op->expand != NULL) {
    fputs(" expansion |", page);
  } else {
    fputs(strcmp(op->type, "Constant") == 0 ? " |" : " CPU |", page);
  }
  fputs(" |\n", page);
}

static void write_signature(FILE* page, const char* words) {
  if (words != NULL && words[0] != '\0') {
    fprintf(page, " `%s`", words);
  }
  fputs(" |", page);
}

static void write_row(FILE* page, const fer_op* op, const char* name) {
  fprintf(page, "| %s |", name);
  write_signature(page, op->inputs);
  write_signature(page, op->outputs);
  if (op->dtypes != 0 || (op->inputs != NULL && strchr(op->inputs, 'T') != NULL)) {
    fputs(" ", page);
    write_dtypes(page, op->dtypes != 0 ? op->dtypes : FER_ALL_DTYPES);
  }
  fprintf(page, " | %s |", way_to_run(op));
  write_gpu_columns(page, op);
}

/* The length of the type's domain, with its dot. */
static size_t prefix_length(const char* type) {
  const char* dot = strrchr(type, '.');
  return dot != NULL ? (size_t)(dot + 1 - type) : 0;
}

static bool same_domain(const char* a, const char* b) {
  return prefix_length(a) == prefix_length(b) && strncmp(a, b, prefix_length(a)) == 0;
}

static void write_heading(FILE* page, const char* type) {
  const size_t length = prefix_length(type);
  if (length == 0) {
    fputs("\n## The default domain\n", page);
  } else {
    fprintf(page, "\n## %.*s\n", (int)length - 1, type);
  }
  fputs(
      "\n| Operator | Inputs | Outputs | T | CPU | GPU | GPU types |\n"
      "| --- | --- | --- | --- | --- | --- | --- |\n",
      page);
}

/* The registry is sorted by type, which keeps each domain together. */
static char* generate_page(void) {
  char* text = NULL;
  size_t size = 0;
  FILE* page = open_memstream(&text, &size);
  fputs(introduction, page);
  const char* previous = NULL;
  for (size_t index = 0; index < fer_op_count(); index++) {
    const fer_op* op = fer_op_at(index);
    if (same_domain(op->type, "ferrule.") || same_domain(op->type, "ncnn.")) {
      continue;
    }
    if (previous == NULL || !same_domain(previous, op->type)) {
      write_heading(page, op->type);
    }
    write_row(page, op, op->type + prefix_length(op->type));
    previous = op->type;
  }
  fclose(page);
  return text;
}

static void the_page_is_up_to_date(void) {
  char* expected = generate_page();
  const size_t size = strlen(expected);
  char* actual = calloc(size + 2, 1);
  FILE* page = fopen(page_path, "r");
  const bool same =
      page != NULL && fread(actual, 1, size + 1, page) == size && strcmp(actual, expected) == 0;
  if (!same) {
    fputs("docs/operators.md is stale: run `make operator-table`\n", stderr);
  }
  if (page != NULL) {
    fclose(page);
  }
  free(actual);
  free(expected);
  CHECK(same);
}

static void every_operator_has_one_row_and_a_way_to_run(void) {
  for (size_t index = 0; index < fer_op_count(); index++) {
    const fer_op* op = fer_op_at(index);
    fer_dtype_set dtypes = 0;
    CHECK(index == 0 || strcmp(fer_op_at(index - 1)->type, op->type) < 0);
    CHECK(op->expand != NULL || fer_cpu_kernel_dtypes(op->type, &dtypes) ||
          strcmp(op->type, "Constant") == 0);
  }
}

static int write_page(void) {
  FILE* page = fopen(page_path, "w");
  if (page == NULL) {
    perror(page_path);
    return 1;
  }
  char* text = generate_page();
  fputs(text, page);
  free(text);
  return fclose(page) != 0;
}

int main(int argc, char** argv) {
  if (argc == 2 && strcmp(argv[1], "--write") == 0) {
    return write_page();
  }
  /* The page is that of a build with the GPU backends. */
  if (gpu_dtypes(fer_op_find("Add")) != 0) {
    RUN(the_page_is_up_to_date);
  }
  RUN(every_operator_has_one_row_and_a_way_to_run);
  return 0;
}

// Runs a model on [1, 2, 3], with handles that release themselves: from_cpp MODEL.onnx
#include <ferrule.h>

#include <array>
#include <iostream>
#include <memory>
#include <stdexcept>

namespace {

void check(fer_status status) {
  if (status != FER_OK) {
    throw std::runtime_error(fer_error_get_message());
  }
}

// Calls a function whose last parameter gives a handle.
template <typename Handle, typename Function, typename... Arguments>
std::shared_ptr<Handle> make(void (*release)(Handle*), Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  check(function(arguments..., &handle));
  return {handle, release};
}

void run_model(const char* path) {
  const std::array<int64_t, 2> shape = {1, 3};
  const std::array<float, 3> x = {1, 2, 3};
  const auto model = make(fer_model_release, fer_model_load_file, path, nullptr);
  const auto session = make(fer_session_release, fer_session_create, model.get(), nullptr);
  const auto run = make(fer_run_release, fer_run_create, session.get());
  const auto input = make(fer_tensor_release, fer_tensor_create_from, nullptr, FER_DTYPE_FLOAT32,
                          shape.data(), shape.size(), x.data(), sizeof x);
  check(fer_run_bind_input(run.get(), 0, input.get()));
  check(fer_run_execute(run.get()));
  const auto output = make(fer_tensor_release, fer_run_get_output, run.get(), 0);
  void* data = nullptr;
  check(fer_tensor_map(output.get(), 0, &data));
  const auto* y = static_cast<const float*>(data);
  std::cout << y[0] << ' ' << y[1] << ' ' << y[2] << '\n';
  check(fer_tensor_unmap(output.get()));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run_model(argc > 1 ? argv[1] : "model.onnx");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

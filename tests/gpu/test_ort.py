import numpy as np

import ferrule.ort
from tests.support import make_model, node

PROVIDERS = {"vulkan": "VulkanExecutionProvider", "opencl": "OpenCLExecutionProvider"}


def test_a_binding_keeps_values_on_the_gpu(api):
    kind, _, number = api.partition(":")
    place = (kind, int(number or 0))
    model = make_model([node("Neg", "x", "y")], {"x": (np.float32, [2])}, "y")
    providers = [(PROVIDERS[kind], {"device_id": place[1]})]
    session = ferrule.ort.InferenceSession(model.SerializeToString(), providers=providers)
    assert session.get_providers() == [PROVIDERS[kind], "CPUExecutionProvider"]
    binding = session.io_binding()
    x = ferrule.ort.OrtValue.ortvalue_from_numpy(np.array([1, -2], np.float32), *place)
    binding.bind_ortvalue_input("x", x)
    binding.bind_output("y", *place)
    session.run_with_iobinding(binding)
    assert binding.get_outputs()[0].device_name() == kind
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), [[-1, 2]])

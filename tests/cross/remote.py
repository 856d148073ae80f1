"""A stand-in for ferrule.Session that runs in serve_runs.c, which has the protocol."""

import struct
import subprocess

import numpy as np
import onnx
from onnx import helper

import ferrule


class Server:
    def __init__(self, command):
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def close(self):
        self._process.communicate()

    def _send(self, *blobs):
        for blob in blobs:
            data = struct.pack("<q", blob) if isinstance(blob, int) else blob
            self._process.stdin.write(struct.pack("<Q", len(data)) + data)

    def _receive(self):
        (size,) = struct.unpack("<Q", self._process.stdout.read(8))
        return self._process.stdout.read(size)

    def _receive_array(self):
        dtype = helper.tensor_dtype_to_np_dtype(*struct.unpack("<q", self._receive()))
        shape = np.frombuffer(self._receive(), np.int64)
        return np.frombuffer(self._receive(), dtype).reshape(shape)

    def run(self, model, optimize, feeds):
        self._send(model, int(optimize), len(feeds))
        for name, array in feeds.items():
            dtype = int(helper.np_dtype_to_tensor_dtype(array.dtype))
            self._send(name.encode(), dtype, np.int64(array.shape).tobytes(), array.tobytes())
        self._process.stdin.flush()
        if message := self._receive():
            raise ferrule.Error(message.decode())
        names = [output.name for output in onnx.load_from_string(model).graph.output]
        return {name: self._receive_array() for name in names}


class RemoteSession:
    def __init__(self, server, model, optimize=True):
        self._server, self._model, self._optimize = server, model, optimize

    def run(self, feeds):
        return self._server.run(self._model, self._optimize, feeds)

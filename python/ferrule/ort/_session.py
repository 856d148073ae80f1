"""Sessions."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ferrule._errors import Error, InputError
from ferrule._loading import Source
from ferrule._run import Run
from ferrule._session import Session
from ferrule.ort._binding import IOBinding
from ferrule.ort._errors import refusal
from ferrule.ort._metadata import ModelMetadata, NodeArg, model_metadata, node_arg
from ferrule.ort._options import RunOptions, SessionOptions
from ferrule.ort._providers import CPU, ProviderOptions, Providers, choose_provider
from ferrule.ort._value import OrtValue, content_of

Feeds = Mapping[str, Any]


class InferenceSession:
    """A `ferrule.Session` behind ONNX Runtime's interface."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("read_config_from_model"):
            raise refusal("read_config_from_model", "set those options in SessionOptions")
        self._source = path_or_bytes
        # Libraries read these two.
        is_bytes = isinstance(path_or_bytes, bytes)
        self._model_path = None if is_bytes else str(path_or_bytes)
        self._model_bytes = path_or_bytes if is_bytes else None
        self._options = sess_options or SessionOptions()
        self._sizes = dict(self._options._sizes)
        self._initializers = dict(self._options._initializers)
        self._open(providers, provider_options)

    def _open(self, providers: Providers | None, options: ProviderOptions | None) -> None:
        provider = choose_provider(providers, options)
        keywords = self._options._session_keywords() | provider.session_keywords()
        session = Session(self._source, provider.device, **keywords)
        overridable = {port.name for port in session.model.overridable_inputs}
        if unknown := sorted(self._initializers.keys() - overridable):
            raise refusal(
                f'add_initializer("{unknown[0]}")',
                "only an initializer that is also an input of the graph can be replaced",
            )
        self._session, self._provider = session, provider

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        self._open(providers, provider_options)

    def get_providers(self) -> list[str]:
        return list(dict.fromkeys([self._provider.name, CPU]))

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        given = {name: str(value) for name, value in self._provider.options.items()}
        return {name: {} for name in self.get_providers()} | {self._provider.name: given}

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_inputs(self) -> list[NodeArg]:
        return [node_arg(port, self._sizes) for port in self._session.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [node_arg(port, self._sizes) for port in self._session.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [node_arg(port, self._sizes) for port in self._session.model.overridable_inputs]

    def get_modelmeta(self) -> ModelMetadata:
        return model_metadata(self._session.model)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feeds,
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Returns the named outputs, or all of them."""
        feeds = {name: content_of(value) for name, value in input_feed.items()}
        if self._sizes or self._initializers:
            feeds = self._complete(feeds)
        wanted = tuple(dict.fromkeys(output_names)) if output_names else None
        if run_options is None:
            results = self._session.run(feeds, wanted)
        else:
            with self._session.create_run(feeds, wanted) as run:
                results = self._execute(run, run_options)
        return [results[name] for name in output_names or results]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feeds,
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(outputs, user_data, error)` from another thread."""
        feeds = dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self.run(output_names, feeds, run_options), ""
            except Error as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        run = iobinding._prepare()
        if self._sizes or self._initializers:
            run.bind_inputs(self._complete(iobinding._inputs))
        iobinding._keep(run.execute() if run_options is None else self._execute(run, run_options))

    def _complete(self, feeds: Feeds) -> dict[str, Any]:
        """Checks the dimensions that the options fix, and adds the initializers that they give."""
        for port in self._session.inputs:
            shape = np.shape(feeds[port.name]) if port.name in feeds and port.shape else ()
            for name, size in zip(port.shape or (), shape, strict=False):
                if isinstance(name, str) and self._sizes.get(name, size) != size:
                    raise InputError(
                        f'input "{port.name}": the options fix "{name}" at {self._sizes[name]}, '
                        f"got {size}"
                    )
        return {name: content_of(value) for name, value in self._initializers.items()} | dict(feeds)

    def _execute(self, run: Run, options: RunOptions) -> dict[str, Any]:
        with options._watching(run):
            results = run.execute()
        if options._shrinks:
            self._session.trim()
        return results

    def disable_fallback(self) -> None:
        """Does nothing, since a failed run is never tried again on another provider."""

    def enable_fallback(self) -> None:
        """Does nothing, since a failed run is never tried again on another provider."""

    def end_profiling(self) -> str:
        """The name of the profile, of which there is none."""
        return ""

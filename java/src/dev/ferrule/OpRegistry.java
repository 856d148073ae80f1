package dev.ferrule;

import java.nio.file.Path;

/**
 * Operators that are not built in, or that replace built-in ones, for {@link SessionOptions#ops}. A
 * session keeps those that were registered when it opened. Thread-safe.
 */
public final class OpRegistry implements AutoCloseable {
  final Handle handle = Native.registryCreate();

  /** Creates an empty registry. */
  public OpRegistry() {}

  /** Defines an operator by Java code. {@code domain} is empty for the default one. */
  public OpRegistry add(String domain, String name, Operator operator) {
    byte[] domainText = Utf8.terminated(domain, "domain");
    byte[] nameText = Utf8.terminated(name, "name");
    boolean dynamic = operator.isDynamic();
    Handle.use(
        handle, address -> Glue.addOperator(address, domainText, nameText, dynamic, operator));
    return this;
  }

  /** Defines an operator by a serialised ONNX FunctionProto. It runs wherever its parts do. */
  public OpRegistry addFunction(byte[] function) {
    Native.registryAddFunction(handle, function);
    return this;
  }

  /** Adds the operators of a shared library. This runs its code: load only what you trust. */
  public OpRegistry loadPlugin(Path library) {
    Native.registryLoadPlugin(handle, library.toString());
    return this;
  }

  /** Lets go of the registry. Its sessions keep their operators. */
  @Override
  public void close() {
    handle.close();
  }
}

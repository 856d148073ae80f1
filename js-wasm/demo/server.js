// A static file server for this machine alone.
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join, normalize } from "node:path";

const TYPES = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".wasm": "application/wasm",
};

/** The headers that let a page's workers share memory. */
export const ISOLATION = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
};

async function send(folder, headers, request, response) {
  const { pathname } = new URL(request.url, "http://localhost");
  const path = join(folder, normalize(decodeURIComponent(pathname.replace(/\/$/, "/index.html"))));
  const file = await stat(path);
  if (!file.isFile()) {
    throw new Error(`${path} is not a file`);
  }
  const type = TYPES[extname(path)] ?? "application/octet-stream";
  response.writeHead(200, { "Content-Type": type, "Content-Length": file.size, ...headers });
  createReadStream(path).pipe(response);
}

/** Gives the server's URL, which ends in a slash, and the way to close it. */
export async function serve(folder, { headers = {}, port = 0 } = {}) {
  const server = createServer((request, response) => {
    send(folder, headers, request, response).catch(() => response.writeHead(404, headers).end());
  });
  await new Promise((resolve) => server.listen(port, "127.0.0.1", resolve));
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}/`, close };
}

// Serves the demo until it is interrupted. `make demo-web` runs it.
import { ISOLATION, serve } from "./server.js";

const { url } = await serve(".", { headers: ISOLATION, port: Number(process.env.PORT ?? 0) });
console.log(`Open ${url}demo/ in a browser. Ctrl-C stops the server.`);

import * as ferrule from "ferrule";

import { offerReports } from "../report.js";

offerReports(
  ferrule,
  () => new Worker(new URL("./own-worker.js", import.meta.url), { type: "module" }),
);

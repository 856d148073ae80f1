import * as ferrule from "/node_modules/ferrule/dist/index.js";

import { offerReports } from "../report.js";

offerReports(ferrule, () => new Worker("own-worker.js", { type: "module" }));

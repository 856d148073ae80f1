import * as ferrule from "/node_modules/ferrule/dist/index.js";

import { answerParent } from "../report.js";

answerParent(ferrule);

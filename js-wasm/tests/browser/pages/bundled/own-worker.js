import * as ferrule from "ferrule";

import { answerParent } from "../report.js";

answerParent(ferrule);

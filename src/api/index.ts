export { cursorNumber, EVENT_LIST, writeCursor } from "./cursors.js";
export { printedSchema } from "./schema/index.js";
export { startServer } from "./server.js";

export { checkReason, type Erased, eraseRow, previewErasure, readmitRow } from "./erase/erase.js";
export { countErasable, type Erasure } from "./erase/store.js";
export { requireRestorable, restore } from "./restore.js";
export { type Verified, verify } from "./verify/verify.js";

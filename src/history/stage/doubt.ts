/** The changes alone can't be proven to give the snapshot. The message follows "It read everything because". */
export class Doubt extends Error {}

export const REPEATED = "a key seems to be repeated";

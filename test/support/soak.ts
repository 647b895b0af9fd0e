/** Set by `npm run soak`, which runs the long tests in full. */
export const SOAK = Boolean(process.env.SOAK);

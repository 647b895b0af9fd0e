// Prints one plain line from a JSON report of vitest's.
import { readFileSync } from "node:fs";

const report = JSON.parse(readFileSync(process.argv[2], "utf8"));
// A file that fails to load, or whose hook throws, has no failed test to show for it.
const brokenFiles = report.testResults.filter(
  ({ status, assertionResults }) => status === "failed" && !assertionResults.some((test) => test.status === "failed"),
);
const failed = report.numFailedTests + brokenFiles.length;
const skipped = report.numTotalTests - report.numPassedTests - report.numFailedTests;
console.log(`${report.numPassedTests} passed, ${failed} failed, ${skipped} skipped`);

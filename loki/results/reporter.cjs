// Loaded through NODE_OPTIONS. Has Jest and Vitest also write a JSON report into the folder that holds this file,
// however deep in a package script or a Makefile they are started. It does nothing in any other program.
const { isMainThread } = require("worker_threads");

const program = process.argv[1] || "";
const given = process.argv.slice(2);
const report = `${__dirname}/jest-${process.pid}.json`;

function addArguments(...added) {
  const end = given.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end + 2, 0, ...added);
  // A runner that a test starts is that test's business.
  process.env.LOKI_REPORTING = "1";
}

function has(pattern) {
  return given.some((argument) => pattern.test(argument));
}

if (isMainThread && !process.env.LOKI_REPORTING && !has(/^--(json|output-?file)/i)) {
  if (/\/(jest|jest\.js|react-scripts\/scripts\/test\.js)$/.test(program)) {
    addArguments("--json", `--outputFile=${report}`);
  } else if (/\/vitest(\.mjs)?$/.test(program) && !has(/^(bench|list|init)$/)) {
    const screen = has(/^--reporter/) ? [] : ["--reporter=default"];
    addArguments(...screen, "--reporter=json", `--outputFile.json=${report}`);
  }
}

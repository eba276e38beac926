// Writes the bundle that is committed, with the licences of what it holds.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = "../src/datasette_agent/static";
const shared = { outdir, bundle: true, minify: true, target: "es2022", legalComments: "none" };
await build({ ...shared, entryPoints: { charts: "src/charts/main.ts" }, format: "esm" });
const script = readFileSync(`${outdir}/charts.js`, "utf8");
if (/<!--|<\/script/i.test(script)) throw new Error("charts.js must be safe to put inside a <script> element");
// The address changes with the content, so that no browser pairs a new page with an old script.
const version = createHash("sha256").update(script).digest("hex").slice(0, 12);
const define = { CHARTS_SCRIPT: JSON.stringify(`./charts.js?v=${version}`) };
await build({ ...shared, entryPoints: { agent: "src/main.tsx" }, format: "esm", define });
await build({ ...shared, entryPoints: ["src/jump.ts"], format: "iife" });
await build({
  ...shared,
  entryPoints: { agent: "src/agent.css", charts: "src/styles/charts.css" },
  target: "safari16",
});

// Every package that is not for development only, since some hold copies of those that they depend on.
const { packages } = JSON.parse(readFileSync("package-lock.json", "utf8"));
const folders = Object.keys(packages).filter((path) => path && !packages[path].dev && !packages[path].optional);
const licences = folders.map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const [file] = readdirSync(folder)
    .filter((entry) => /^licen[sc]e/i.test(entry))
    .sort();
  return `## ${name} ${version}\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
});
writeFileSync(`${outdir}/LICENSES.txt`, licences.sort().join("\n"));

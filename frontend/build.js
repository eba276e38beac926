// Writes the bundle that is committed, with the licences of what it holds.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = "../src/datasette_agent/static";
const shared = { outdir, bundle: true, minify: true, target: "es2022", legalComments: "none" };
await build({ ...shared, entryPoints: { agent: "src/main.tsx" }, format: "esm" });
await build({ ...shared, entryPoints: ["src/agent.css"], target: "safari16" });
await build({ ...shared, entryPoints: ["src/jump.ts"], format: "iife" });

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const licences = Object.entries(dependencies).map(([name, version]) => {
  const [file] = readdirSync(`node_modules/${name}`)
    .filter((entry) => /^licen[sc]e/i.test(entry))
    .sort();
  return `## ${name} ${version}\n\n${readFileSync(`node_modules/${name}/${file}`, "utf8").trim()}\n`;
});
writeFileSync(`${outdir}/LICENSES.txt`, licences.join("\n"));

import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/vendor/", "**/*.min.js"] },
  js.configs.recommended,
  { files: ["**/*.cjs"], languageOptions: { globals: globals.node } },
  { files: ["**/page/src/*.js", "**/static/*.js", "**/site/*.js"], languageOptions: { globals: { ...globals.browser, settings: "readonly", Profiler: "readonly" } } },
  { files: ["**/tabmate_gateway/**/*.js"], languageOptions: { globals: { ...globals.browser, markdownit: "readonly", oidc: "readonly" } } },
];

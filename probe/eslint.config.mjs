import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/vendor/"] },
  js.configs.recommended,
  { files: ["**/*.cjs"], languageOptions: { globals: globals.node } },
  { files: ["**/tabmate_gateway/**/*.js"], languageOptions: { globals: { ...globals.browser, markdownit: "readonly", oidc: "readonly" } } },
];

import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/"] },
  js.configs.recommended,
  { files: ["viewer/**"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["viewer/html/**"], languageOptions: { sourceType: "module" } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
];

import js from "@eslint/js";
import typescript from "typescript-eslint";

export default typescript.config(
  { ignores: ["target/", "**/dist/", "**/bundle/"] },
  js.configs.recommended,
  typescript.configs.recommended,
  // Pages use the browser's globals.
  { files: ["**/web/*.js"], rules: { "no-undef": "off" } },
);

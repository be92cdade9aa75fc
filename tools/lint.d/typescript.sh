# shellcheck shell=sh disable=SC2154

lint_typescript() {
    packages=$cache/tools/typescript/node_modules
    [ -d "$packages" ] || die "TypeScript's tools are missing: run tools/setup lint"
    say biome
    sources \( -name '*.ts' -o -name '*.mjs' -o -name package.json -o -name tsconfig.json \) |
        xargs "$packages/.bin/biome" ci --error-on-warnings
    say tsc
    # The SDK and every module at once. A module's own tsconfig.json needs its .build folder.
    files=$(sources -name '*.ts' | sed "s|^\.\(.*\)|\"$PWD\1\"|" | paste -s -d , -)
    printf '{ "extends": "%s", "compilerOptions": { "skipLibCheck": false }, "files": [%s] }\n' \
        "$PWD/guest-sdk/typescript/tsconfig.json" "$files" >"$scratch/tsconfig.json"
    "$packages/.bin/tsc" --project "$scratch"
    # The build script runs in Node.js, beside its packages.
    mkdir "$scratch/node"
    ln -s "$packages" "$scratch/node/node_modules"
    cp guest-sdk/typescript/build.mjs "$scratch/node"
    (cd "$scratch/node" && "$packages/.bin/tsc" --ignoreConfig --noEmit --strict --allowJs --checkJs --skipLibCheck \
        --module nodenext --types node build.mjs)
}

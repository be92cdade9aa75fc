# Mark SSH_KEY (a file variable) as protected, so that a merge request's pipeline never gets it.
stages: [build, plan, apply]

default:
  image: rust:1

workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

.garboard:
  before_script:
    - curl --fail --silent --show-error --location --output /usr/local/bin/garboard "$GARBOARD_URL"
    - echo "$GARBOARD_SHA256  /usr/local/bin/garboard" | sha256sum --check
    - chmod +x /usr/local/bin/garboard

# Compiling runs the merge request's own code, so it has a job to itself.
build:
  stage: build
  script:
    - cd modules/site
    - rustup target add wasm32-wasip2
    - cargo build --locked --release --target wasm32-wasip2
    - cp target/wasm32-wasip2/release/site.wasm "$CI_PROJECT_DIR"
  artifacts:
    paths: [site.wasm]

# garboard.yaml and the recording come from the target branch, so a merge request can't widen its own `allow`.
plan:
  extends: .garboard
  stage: plan
  timeout: 15m
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - git fetch --depth 1 "https://gitlab-ci-token:$CI_JOB_TOKEN@$CI_SERVER_FQDN/$CI_MERGE_REQUEST_PROJECT_PATH.git" "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - base=$(mktemp -d) && git worktree add --detach "$base" FETCH_HEAD && cd "$base"
    - garboard plan --against recording --module "site=$CI_PROJECT_DIR/site.wasm" --markdown --junit "$CI_PROJECT_DIR/plan.xml" > "$CI_PROJECT_DIR/plan.md"
  artifacts:
    when: always
    expose_as: plan
    paths: [plan.md]
    reports:
      junit: plan.xml

apply:
  extends: .garboard
  stage: apply
  environment: production
  resource_group: production
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - install -D site.wasm modules/site/target/wasm32-wasip2/release/site.wasm
    - eval "$(ssh-agent)" && ssh-add - < "$SSH_KEY"
    - garboard apply --junit apply.xml
    - garboard record -o recording
  # A person reads the new recording, and commits it.
  artifacts:
    when: always
    paths: [recording]
    reports:
      junit: apply.xml

openapi: 3.0.3
info:
  title: approvebot agent API
  version: "1"
  description: >-
    Ask, wait, claim and report. agents.md is the guide, and openapi.yaml has the operator's routes
    and the shared schemas. Answers may gain fields, and unknown fields in a body are ignored.
  license: {name: Apache-2.0}
security:
  - token: []
paths:
  /api/requests:
    post:
      operationId: ask
      summary: Ask for a verdict
      description: >-
        Every verdict is a 200, a denial too. Act only when `next` is `act`. An agent that has
        100 requests waiting gets a 409, `too_many_pending`, for one more that would wait.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "409": {$ref: "#/components/responses/Refused"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/requests/{id}:
    get:
      operationId: watch
      summary: Read your own record, or wait until it is no longer pending
      parameters:
        - $ref: "#/components/parameters/ID"
        - name: wait
          in: query
          description: A length of time such as `30s`, or a number of seconds. More than a minute counts as a minute.
          schema: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/requests/{id}/claim:
    post:
      operationId: claim
      summary: Spend one use of an approval
      description: The body repeats the request. Only a 200 permits the action.
      parameters: [$ref: "#/components/parameters/ID"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Claim"}}}}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Refused"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/requests/{id}/report:
    post:
      operationId: report
      summary: Report the outcome of a claim
      description: The same report again changes nothing.
      parameters: [$ref: "#/components/parameters/ID"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Refused"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
  /api/requests/pulls:
    post:
      operationId: submit
      summary: Have the App open a pull request, or submit a new head for its open one
      description: >-
        The answer has `pull` once the App proposes the head. If `next` is `wait`, a rule holds the
        submission: wait on its record, then send the same body again.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Submission"}}}}
      responses:
        "200": {$ref: "#/components/responses/Answer"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Refused"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "An agent's token, or the owner token, which asks as `owner`."}
  parameters:
    ID: {name: id, in: path, required: true, schema: {type: string}}
  responses:
    Answer: {description: How the request stands., content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}}
    Invalid: {description: The call is malformed., content: {application/json: {schema: {$ref: "openapi.yaml#/components/schemas/Problem"}}}}
    Unauthorized: {description: The token is missing or unknown., content: {application/json: {schema: {$ref: "openapi.yaml#/components/schemas/Problem"}}}}
    NotFound: {description: "The caller has no such record, or the App has no such repository.", content: {application/json: {schema: {$ref: "openapi.yaml#/components/schemas/Problem"}}}}
    Refused: {description: "Nothing was done, and the reason says why.", content: {application/json: {schema: {$ref: "openapi.yaml#/components/schemas/Problem"}}}}
    TooLarge: {description: "The arguments are over 256 KB, or name over 20 repositories.", content: {application/json: {schema: {$ref: "openapi.yaml#/components/schemas/Problem"}}}}
    Unavailable: {description: The database or GitHub did not answer. The call is safe to repeat., content: {application/json: {schema: {$ref: "openapi.yaml#/components/schemas/Problem"}}}}
  schemas:
    Request:
      type: object
      properties:
        kind: {type: string, default: agent-tool, description: "Any short name but `self-merge`, `queued-merge`, `plan-from-label` and `hook`."}
        tool: {type: string, description: "Needed for `agent-tool`, and refused for any other kind."}
        arguments: {description: "JSON of at most 256 KB. For a tool call, an object. Some other kinds have details here, which agents.md lists."}
        repo: {type: string, description: The owner/name whose policy and approvers apply.}
        target: {type: string, maxLength: 500, description: "What it acts on. Needed for every kind but `agent-tool` and `plan-approval`."}
        number: {type: integer, minimum: 1, description: "For `plan-approval` with a `repo`: the open issue that it is bound to and reported on."}
        title: {type: string, maxLength: 500}
        rollback: {type: string, maxLength: 4000, description: How to undo it.}
        uses: {type: integer, minimum: 1, maximum: 100, default: 1}
        expires_in: {type: string, example: 2h, description: "How long it waits for an answer (24 hours at most), and then how long the approval lasts (`approvals.expires` at most)."}
        key: {type: string, maxLength: 500, description: An idempotency key. Each caller has its own.}
        read_only: {type: boolean, description: "False makes the call one with side effects. True is not believed."}
        model: {type: string, maxLength: 500, description: "The model that asks, for the verdict, the audit and `request.model`. An approval does not bind it."}
        checkout:
          type: object
          description: Where a tool call is made. It tells paths inside the checkout from others, and where a push goes.
          properties:
            root: {type: string, description: The checkout's path on the caller's machine.}
            dir: {type: string, description: "The working directory, relative to `root` if there is one."}
            branch: {type: string, description: The branch that is checked out.}
            upstream: {type: string, description: The branch that a bare `git push` writes to.}
            default_branch: {type: string}
    Claim:
      allOf:
        - $ref: "#/components/schemas/Request"
        - type: object
          properties:
            report_within: {type: string, default: 1h, description: "When silence makes the record uncertain. At most 24 hours."}
    Report:
      type: object
      required: [outcome]
      properties:
        use: {type: integer, default: 1, description: "`approval.used` in the claim's answer."}
        outcome: {type: string, enum: [done, failed]}
        note: {type: string, maxLength: 4000}
    Submission:
      type: object
      required: [repo, branch, head, title]
      properties:
        repo: {type: string}
        branch: {type: string}
        head: {type: string, description: The whole SHA of the branch's tip on GitHub.}
        base: {type: string, description: The default branch when absent.}
        title: {type: string, maxLength: 256}
        body: {type: string, maxLength: 65000}
        draft: {type: boolean}
    Answer:
      type: object
      required: [next, reason, message, verdict]
      properties:
        next: {type: string, enum: [act, wait, claim, ask, stop]}
        reason: {$ref: "openapi.yaml#/components/schemas/Reason"}
        message: {type: string, pattern: " reason=[a-z_]+$"}
        verdict: {$ref: "openapi.yaml#/components/schemas/Verdict"}
        approval: {$ref: "openapi.yaml#/components/schemas/Approval"}
        pull: {$ref: "#/components/schemas/Pull"}
    Pull:
      type: object
      required: [number, url, head, created]
      properties:
        number: {type: integer}
        url: {type: string}
        head: {type: string}
        created: {type: boolean, description: False when the pull request was open already.}

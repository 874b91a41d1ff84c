# frozen_string_literal: true

require "rack"
require_relative "../takibi"

module Takibi
  # Answers a request that has ?takibi=FORMAT with its own profile, in place of its response.
  class Middleware
    TYPES = {
      "html" => "text/html; charset=utf-8", "svg" => "image/svg+xml",
      "firefox" => "application/json", "speedscope" => "application/json",
      "folded" => "text/plain; charset=utf-8",
      "pprof" => "application/octet-stream", "tkb" => "application/octet-stream"
    }.freeze
    DOWNLOADS = { "pprof" => "takibi.pb.gz", "tkb" => "takibi.tkb" }.freeze
    private_constant :TYPES, :DOWNLOADS

    # `permit` is called with the Rack::Request. The other options are those of Takibi.profile.
    def initialize(app, permit: nil, **options)
      @app = app
      @permit = permit
      @options = { time_mode: :wall, interval_ms: 1, **options }
      @turn = Mutex.new
    end

    def call(env)
      format = env["QUERY_STRING"].to_s.b[/(?:\A|&)takibi=([^&]*)/, 1]
      return @app.call(env) unless format

      status, headers, body = respond(env, format)
      [status, headers, env["REQUEST_METHOD"] == "HEAD" ? [] : body]
    end

    private

    def respond(env, format)
      unless @permit&.call(Rack::Request.new(env))
        return plain(403, "profiling is not permitted here: see the middleware's permit:")
      end
      return plain(400, "takibi= must be one of: #{TYPES.keys.join(", ")}") unless TYPES[format]

      answer(env, format)
    end

    def answer(env, format)
      profile, status = @turn.synchronize { Takibi.running? ? nil : record(env) }
      return plain(409, "another profile is being made in this process") unless profile

      headers = { "content-type" => TYPES[format], "cache-control" => "no-store",
                  "x-takibi-status" => status.to_s }
      file = DOWNLOADS[format]
      headers["content-disposition"] = "attachment; filename=#{file}" if file
      [200, headers, [profile.render(format)]]
    end

    def record(env)
      status = nil
      profile = Takibi.profile(**@options, threads: [Thread.current]) do
        status, _, body = @app.call(env)
        consume(body)
      ensure
        body.close if body.respond_to?(:close)
      end
      [profile, status]
    end

    # A body can do its work as it is read. From Rack 3 on it may write to a stream instead.
    def consume(body)
      return body.each(&:itself) if body.respond_to?(:each)

      File.open(File::NULL, "r+b") { |stream| body.call(stream) } if body.respond_to?(:call)
    end

    def plain(status, text) = [status, { "content-type" => "text/plain" }, ["takibi: #{text}\n"]]
  end
end

# frozen_string_literal: true

require "socket"

module Takibi
  # Serves one profile on loopback. It lies under a random path, since any page in a browser can
  # send requests there.
  class Server
    FIREFOX = "https://profiler.firefox.com"
    PAGES = {
      "/" => [:html, "text/html; charset=utf-8"], "/profile.json" => [:firefox, "application/json"]
    }.freeze
    LONGEST_LINE = 8192

    def initialize(profile, port:, **view)
      @profile = profile
      @view = view
      @socket = TCPServer.new("127.0.0.1", port)
      @secret = "/#{Random.urandom(16).unpack1("H*")}"
    end

    def url = "http://127.0.0.1:#{@socket.addr[1]}#{@secret}/"

    def firefox_url
      "#{FIREFOX}/from-url/#{"#{url}profile.json".gsub(":", "%3A").gsub("/", "%2F")}/"
    end

    def run
      loop { Thread.new(@socket.accept) { |client| converse(client) } }
    end

    private

    def converse(client)
      verb, path = client.gets("\n", LONGEST_LINE).to_s.b.split
      nil until client.gets("\n", LONGEST_LINE).to_s.b.strip.empty?
      page = PAGES[path.delete_prefix(@secret)[/\A[^?]*/]] if path&.start_with?(@secret)
      return reply(client, "404 Not Found", "text/plain", "") unless page && verb == "GET"

      reply(client, "200 OK", page.last, @profile.render(page.first, **@view))
    rescue SystemCallError, IOError
      nil
    ensure
      client.close
    end

    def reply(client, status, type, body)
      client.write("HTTP/1.1 #{status}\r\nContent-Type: #{type}\r\n",
                   "Content-Length: #{body.bytesize}\r\nConnection: close\r\n",
                   "Access-Control-Allow-Origin: #{FIREFOX}\r\n\r\n", body)
    end
  end

  private_constant :Server
end

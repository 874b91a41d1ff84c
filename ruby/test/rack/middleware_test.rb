# frozen_string_literal: true

require_relative "../helper"
require "rack"
require "rack/mock"

class MiddlewareTest < TakibiTest
  APP = ->(_env) { [201, {}, Enumerator.new { |body| body << Work.first(0.05).to_s }] }

  def get(path, **options)
    Rack::MockRequest.new(Takibi::Middleware.new(APP, **options)).get(path)
  end

  def test_other_requests_pass
    assert_equal 201, get("/?not_takibi=html").status
  end

  def test_it_refuses_unless_permitted
    assert_equal 403, get("/?takibi=html").status
    assert_equal 403, get("/?takibi=html", permit: ->(request) { request.params["key"] }).status
    assert_equal 200, get("/?key=1&takibi=html", permit: ->(it) { it.params["key"] }).status
  end

  def test_the_profile_covers_a_lazy_body
    response = get("/?takibi=folded", permit: proc { true })

    assert_includes response.body, "Work.first"
    assert_equal "201", response.headers["x-takibi-status"]
  end

  def test_the_profile_covers_a_body_that_streams
    app = ->(_env) { [200, {}, ->(stream) { (stream << Work.first(0.05).to_s).close }] }
    response = Rack::MockRequest.new(Takibi::Middleware.new(app, permit: proc { true }))

    assert_includes response.get("/?takibi=folded").body, "Work.first"
  end

  def test_head_gets_no_body
    { nil => 403, proc { true } => 200 }.each do |permit, status|
      request = Rack::MockRequest.new(Rack::Lint.new(Takibi::Middleware.new(APP, permit:)))
      response = request.head("/?takibi=folded")

      assert_equal [status, ""], [response.status, response.body]
    end
  end

  def test_what_it_cannot_do
    assert_equal 400, get("/?takibi=doc", permit: proc { true }).status
    Takibi.profile { assert_equal 409, get("/?takibi=html", permit: proc { true }).status }
  end
end

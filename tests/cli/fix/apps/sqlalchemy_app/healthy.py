"""Each page makes several like queries, and none is an N+1."""

from models import Comment, Post, User
from sqlalchemy import select
from sqlalchemy.orm import joinedload, selectinload, subqueryload


def eager(session):
    options = joinedload(Post.user).selectinload(User.team), subqueryload(Post.comments).selectinload(Comment.user)
    posts = session.scalars(select(Post).options(*options)).all()
    return [(post.user.team.name, [one.user.name for one in post.comments]) for post in posts]


def in_batches(session):
    statement = select(Post).options(selectinload(Post.comments)).execution_options(yield_per=2)
    return [len(post.comments) for post in session.scalars(statement)]


def single_object(session):
    post = session.get(Post, 1)
    return [post.user.team.name, post.body, len(post.comments)]


def separate_gets(session):
    return [len(session.query(Post).all()), session.get(User, 1).name, session.get(User, 2).name]

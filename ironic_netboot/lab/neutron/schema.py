"""A program that makes Neutron's tables in the database whose URL is $DATABASE.

It makes them from the models, which is several times faster than the migrations.
"""

import os

from neutron.db.migration.models import head
import sqlalchemy

if __name__ == '__main__':
    engine = sqlalchemy.create_engine(os.environ['DATABASE'])
    head.get_metadata().create_all(engine, checkfirst=False)
    print('done')
